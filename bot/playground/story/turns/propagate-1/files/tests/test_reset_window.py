import unittest
from datetime import UTC, datetime, timedelta

from accounts import InvalidToken, PasswordResets, Users

ANN = "ann@example.com"
BOB = "bob@example.com"
START = datetime(2031, 12, 31, 23, 45, 7, 654321, tzinfo=UTC)
TICK = timedelta(microseconds=1)


class ResetWindowTest(unittest.TestCase):
    def setUp(self):
        self.now = START
        self.users = Users()
        self.users.set_password(ANN, "ann's")
        self.users.set_password(BOB, "bob's")

    def service(self, **settings):
        return PasswordResets(self.users, clock=lambda: self.now, **settings)

    def test_the_default_window_is_unaffected_by_another_service(self):
        resets = self.service()
        self.service(reset_window=timedelta(minutes=1))
        early, late = resets.request(ANN), resets.request(BOB)
        self.now = START + timedelta(minutes=30) - TICK
        resets.complete(early, "in time")
        self.now += TICK
        with self.assertRaises(InvalidToken):
            resets.complete(late, "too late")
        self.assertIs(self.users.can_sign_in(ANN, "in time"), True)
        self.assertIs(self.users.can_sign_in(BOB, "bob's"), True)

    def test_short_and_long_windows_end_exactly(self):
        for window in [timedelta(milliseconds=250), timedelta(seconds=91), timedelta(hours=2), timedelta(days=400)]:
            resets = self.service(reset_window=window)
            self.now += timedelta(hours=5)
            token = resets.request(ANN)
            self.now += window - TICK
            self.assertEqual(resets.status(token), "active", window)
            self.now += TICK
            self.assertEqual(resets.status(token), "expired", window)

    def test_a_token_with_a_zero_window_never_works(self):
        resets = self.service(reset_window=timedelta(0))
        token = resets.request(ANN)
        with self.assertRaises(InvalidToken):
            resets.complete(token, "new")
        self.assertEqual(resets.status(token), "expired")

    def test_a_new_request_neither_revives_nor_removes_an_expired_token(self):
        resets = self.service()
        stale = resets.request(ANN)
        self.now += timedelta(days=730, seconds=1)
        fresh = resets.request(ANN)
        with self.assertRaises(InvalidToken) as refusal:
            resets.complete(stale, "stale")
        self.assertIs(type(refusal.exception), InvalidToken)
        self.assertIs(self.users.can_sign_in(ANN, "ann's"), True)
        resets.complete(fresh, "fresh")
        self.assertIs(self.users.can_sign_in(ANN, "fresh"), True)
        self.assertEqual([resets.status(stale), resets.status(fresh)], ["expired", "used"])

    def test_used_and_expired_are_final_through_repeated_refusals(self):
        resets = self.service(reset_window=timedelta(hours=1))
        used, unused = resets.request(ANN), resets.request(BOB)
        resets.complete(used, "new")
        for elapsed in [timedelta(hours=1), timedelta(days=90), timedelta(minutes=59)]:
            self.now = START + elapsed
            for token in [used, unused]:
                with self.assertRaises(InvalidToken):
                    resets.complete(token, "newer")
            self.assertEqual([resets.status(used), resets.status(unused)], ["used", "expired"])
        self.assertIs(self.users.can_sign_in(ANN, "new"), True)
        self.assertIs(self.users.can_sign_in(BOB, "bob's"), True)
