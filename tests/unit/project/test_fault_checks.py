from tests.e2e.faults.checks import once_and_in_order


def test_what_is_lost_doubled_foreign_or_out_of_order_is_named():
    def problems(found):
        return list(once_and_in_order("it", found, attempted="abc", promised="ac"))

    assert problems("abc") == problems("ac") == problems("acb") == []
    assert problems("a") == ["it: c is lost"]
    assert problems("aac") == ["it: a is there 2 times"]
    assert problems("acx") == ["it: x should not be there"]
    assert problems("ca") == ["it: out of order"]
