"""How the cost of aligning a pair grows with the length of the parent and of the reply.

    python benchmarks/alignment.py

Each shape is timed at a tenth of the longest comment seen in the dumps, and at its full length. A ratio
near 10 means linear cost, and one near 100 quadratic.
"""

import random
import time
from collections.abc import Callable

from rebut_models.ftfy.align import align

LONGEST_COMMENT = 432_872
SENTENCE = "The buses in this town are always on time."
REPLY = "> The buses in this town are ~~always~~ never on time.\n\nFTFY"
COMMON = ["the", "a", "of", "and", "to", "is", "in", "that", "it", "for"]


def prose(length: int, seed: int = 0, gap: str = "\n\n") -> str:
    """Invented words and common ones, in sentences of twelve words and paragraphs of four sentences."""
    rng = random.Random(seed)
    rare = ["".join(rng.choices("abcdeghiklmnoprstu", k=rng.randint(3, 9))) for _ in range(5000)]

    def sentence() -> str:
        return " ".join(rng.choice(rng.choice((COMMON, rare))) for _ in range(12)).capitalize() + "."

    return gap.join(" ".join(sentence() for _ in range(4)) for _ in range(length // 200 + 1))[:length]


def edit(text: str) -> str:
    return f"{text.replace(' is ', ' was ')}\n\nFTFY"


def repeated(unit: str) -> Callable[[int], tuple[str, str]]:
    return lambda length: (unit * (length // len(unit)), unit * (length // len(unit)) + " x FTFY")


SHAPES: dict[str, Callable[[int], tuple[str, str]]] = {
    "long parent": lambda n: (f"{prose(n)}\n\n{SENTENCE}", REPLY),
    "long reply": lambda n: (SENTENCE, f"{REPLY}\n\n{prose(n)}"),
    "both, copied with edits": lambda n: (prose(n, gap=" "), edit(prose(n, gap=" "))),
    "both, unrelated": lambda n: (prose(n, gap=" "), f"{prose(n, seed=1, gap=' ')} FTFY"),
    **{f"both, {unit!r} repeated": repeated(unit) for unit in ("a ", "[", "*a ", "> ", "~~a", "FTFY ")},
}


def seconds(parent: str, reply: str, repeats: int = 1) -> float:
    """Processor time, which other work on the machine disturbs less than it does the clock."""
    start = time.process_time()
    for _ in range(repeats):
        align(parent, reply)
    return (time.process_time() - start) / repeats


def main() -> None:
    align(SENTENCE, REPLY)  # loads spaCy
    print(f"A short pair takes {seconds(f'{prose(200)} {SENTENCE}', REPLY, 200) * 1000:.2f} ms.\n")
    print(f"{'shape':<28}{'a tenth':>10}{'full':>10}{'ratio':>8}")
    for name, shape in SHAPES.items():
        tenth, full = (seconds(*shape(length)) for length in (LONGEST_COMMENT // 10, LONGEST_COMMENT))
        print(f"{name:<28}{tenth:>9.2f}s{full:>9.2f}s{full / tenth:>8.1f}")


if __name__ == "__main__":
    main()
