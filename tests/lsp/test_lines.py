import random

from nadya_ls.lines import Lines


def test_edits_across_blocks_agree_with_a_list():
    choose, plain = random.Random(1), [str(number) for number in range(2000)]
    lines = Lines.of(plain)
    for edit in range(300):
        first = choose.randrange(len(plain))
        last = min(len(plain) - 1, first + choose.choice([0, 0, 3, 700]))
        new = [f"{edit}.{number}" for number in range(choose.choice([1, 1, 2, 600]))]
        plain[first : last + 1], lines = new, lines.replacing(first, last, new)
        assert (len(lines), lines[first], lines.text) == (len(plain), plain[first], "\n".join(plain))
    assert [lines[number] for number in range(len(plain))] == plain
