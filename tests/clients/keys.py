from masheev_django.models import ApiKey, Inbox


def issue_key(user, inbox="default"):
    return ApiKey.issue(inbox=Inbox.objects.get_or_create(slug=inbox)[0], user=user)[1]
