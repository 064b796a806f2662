"""What the app costs a site on which nobody is chatting."""

from statistics import median

from ..rows import Target
from ..sites import ours


async def start_up(bench):
    site = await bench.site()
    variants = ([], ["masheev_django"], ["masheev_django", ours.__name__])
    rounds = [[site.run_module("start_up", *apps) for apps in variants] for _ in range(1 + bench.size(7, 2))]

    def added_ms(index):
        return median(each[index]["seconds"] - each[0]["seconds"] for each in rounds[1:]) * 1000

    return [
        Target("CPU added to start-up", "ms", added_ms(1), at_most=150),
        Target("CPU added to start-up, with ten tools", "ms", added_ms(2), at_most=150),
        Target("Provider SDKs imported at start-up", "", rounds[-1][2]["sdks"], at_most=0),
    ]


async def tag(bench):
    took = (await bench.site()).run_module("ours.tag")
    return [
        Target("Template tag", "µs", took["widget"] * 1e6, "empty inclusion tag", took["empty"] * 1e6, 2),
        Target("Template tag, queries", "", took["queries"], at_most=0),
    ]
