from souveraine.domain import pairing

CODE = "ABCDEFGHJKMN"
DIGEST = pairing.digest_of(CODE)


def after_wrong_guesses(senders, each):
    guesses = {}
    for sender in senders:
        for _ in range(each):
            right, guesses = pairing.try_code(DIGEST, guesses, sender, "WRONG")
            assert not right
    return guesses


def test_a_stranger_shuts_out_only_themselves():
    guesses = after_wrong_guesses(["stranger"], 1000)
    assert pairing.try_code(DIGEST, guesses, "stranger", CODE) == (False, guesses)
    assert pairing.try_code(DIGEST, guesses, "owner", CODE.lower()) == (True, {})


def test_any_number_of_accounts_has_a_bounded_number_of_guesses():
    guesses = after_wrong_guesses(map(str, range(10_000)), 1)
    assert len(guesses) <= pairing.GROUPS
    assert max(guesses.values()) == pairing.GUESSES_PER_GROUP
