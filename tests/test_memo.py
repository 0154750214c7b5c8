from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.memo import Budget, ReadSetMemo
from tests.conftest import without_fast_paths


class Counted:
    def __init__(self, compute):
        self.compute, self.calls = compute, 0

    def __call__(self, ad):
        self.calls += 1
        return self.compute(ad)


def follow(ad):
    """What it reads second depends on what it reads first."""
    return (ad.text(ad.string("Next") or "A"),)


@given(
    st.lists(st.dictionaries(st.sampled_from(["Next", "A", "B", "C"]), st.sampled_from("ABC")), max_size=30),
    st.booleans(),
    st.sampled_from([1000, 1 << 20]),
)
def test_results_equal_plain_computation(jobs, only_repeats, limit):
    memo = ReadSetMemo(budget=Budget(limit), only_repeats=only_repeats)
    for job in map(Ad.of, jobs):
        assert memo.result(job, follow) == follow(job)


def calls_for_ten_jobs(memo, compute):
    counted = Counted(compute)
    for number in range(10):
        memo.result(Ad.of({"ProcId": number, "A": number % 2}), counted)
    return counted.calls


def test_ads_that_agree_on_what_was_read_share_a_result():
    assert calls_for_ten_jobs(ReadSetMemo(), follow) == 2


def test_questions_are_kept_apart():
    memo, job = ReadSetMemo(), Ad()
    assert [memo.result(job, lambda _, n=n: n, n) for n in (1, 2, 1)] == [1, 2, 1]


def test_the_clock_and_iteration_are_never_memoized():
    context = Context()
    assert calls_for_ten_jobs(ReadSetMemo(context=context), lambda _: context.now()) == 10
    assert calls_for_ten_jobs(ReadSetMemo(), lambda ad: len(ad)) == 10


def test_the_switch_turns_it_off():
    with without_fast_paths():
        assert calls_for_ten_jobs(ReadSetMemo(), follow) == 10
