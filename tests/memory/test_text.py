import pytest

from sidecar.memory.text import identity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use  pnpm\r\n here", "use pnpm here."),
        ("端口是 ８０８０。", "端口是8080"),
        ("先测试，再提交", "先测试, 再提交"),
        ("Use\u00a0pnpm\u3000here", "Use pnpm here"),
    ],
)
def test_spacing_width_a_first_capital_and_a_final_stop_make_no_difference(one, other):
    assert identity(one) == identity(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("git branch -d", "git branch -D"),
        ("Read ./conf", "Read ../conf"),
        ("Set node_env", "Set NODE_ENV"),
        ("Run git add .", "Run git add"),
        ("Run cd ..", "Run cd ."),
        ("It is 10²", "It is 102"),
        ("Use C", "Use C#"),
        ("Use pnpm", "Use pnpm?"),
        ("rm -rf / tmp", "rm -rf /tmp"),
    ],
)
def test_any_other_difference_counts(one, other):
    assert identity(one) != identity(other)
