def middleware(get_response):
    """Says in a header what a logging middleware would record."""

    def respond(request):
        response = get_response(request)
        response["X-Logged-Status"] = response.status_code
        return response

    return respond
