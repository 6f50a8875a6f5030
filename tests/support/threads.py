"""Invented ChangeMyView threads."""

from support.dumps import comment, post

VIEW = "The government should raise the minimum wage, because federal tax policy fails poor workers."
ARGUMENT = "A higher minimum wage makes small employers cut hours and hire fewer young workers in zone{}."
CONFIRMED = "Confirmed: 1 delta awarded to /u/someone."


def view(name, day="2017-08-10", title=None, **fields):
    fields = {"selftext": VIEW, "subreddit": "changemyview", "author": f"poster_{name}"} | fields
    return post(name, title or f"CMV: Congress should pass wage law {name}", day, **fields)


def answer(name, thread, body=None, day="2017-08-11", parent=None, **fields):
    """A root reply, unless `parent` names a comment."""
    parent = f"t1_{parent}" if parent else f"t3_{thread}"
    fields = {"link_id": f"t3_{thread}", "subreddit": "changemyview", "score": 2} | fields
    return comment(name, body or ARGUMENT.format(name), day, parent, **fields)


def thread(name, day="2017-08-10"):
    """A post and its reply `r<name>`."""
    return [view(name, day), answer(f"r{name}", name, day=day)]


def delta(winner, thread, giver, day="2017-08-12", verdict=CONFIRMED):
    return [
        answer(f"a{winner}", thread, "!delta", day, winner, author=giver),
        answer(f"d{winner}", thread, verdict, day, f"a{winner}", author="DeltaBot"),
    ]


def three_months():
    """Each month's records: threads `a` to `c` are train, `v` validation and `t` test."""
    return {
        "2017-08": [*thread("a"), *thread("b", "2017-08-31")],
        "2017-09": [*thread("c", "2017-09-15"), answer("late", "b", day="2017-09-01")],
        "2017-10": [
            *thread("v", "2017-10-20"),
            answer("later", "v", day="2017-10-25"),
            *thread("t", "2017-10-21"),
        ],
    }
