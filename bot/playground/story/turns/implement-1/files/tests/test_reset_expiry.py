import random
import unittest
from datetime import UTC, datetime, timedelta

from accounts import InvalidToken, PasswordResets, Users

EMAIL = "user@example.com"
OTHER = "other@example.com"
START = datetime(2024, 1, 1, tzinfo=UTC)
WINDOW = timedelta(minutes=10)
TICK = timedelta(microseconds=1)


class ResetExpiryTest(unittest.TestCase):
    def setUp(self):
        self.now = START
        self.users = Users()
        self.users.set_password(EMAIL, "old")
        self.resets = PasswordResets(self.users, clock=lambda: self.now, reset_window=WINDOW)

    def assert_expires_at(self, resets, token, deadline):
        self.now = deadline - TICK
        self.assertEqual(resets.status(token), "active")
        self.now = deadline + TICK
        self.assertEqual(resets.status(token), "expired")

    def test_the_window_defaults_to_thirty_minutes(self):
        resets = PasswordResets(self.users, clock=lambda: self.now)
        self.assert_expires_at(resets, resets.request(EMAIL), START + timedelta(minutes=30))

    def test_each_token_expires_one_window_after_its_request(self):
        first = self.resets.request(EMAIL)
        self.now = later = START + timedelta(minutes=3)
        second = self.resets.request(EMAIL)
        self.assert_expires_at(self.resets, first, START + WINDOW)
        self.assert_expires_at(self.resets, second, later + WINDOW)

    def test_a_token_works_until_the_last_moment(self):
        token = self.resets.request(EMAIL)
        self.now = START + WINDOW - TICK
        self.resets.complete(token, "new")
        self.assertIs(self.users.can_sign_in(EMAIL, "new"), True)
        self.assertEqual(self.resets.status(token), "used")

    def test_a_token_is_refused_once_its_window_ends(self):
        token = self.resets.request(EMAIL)
        self.now = START + WINDOW + TICK
        with self.assertRaises(InvalidToken):
            self.resets.complete(token, "new")
        self.assertIs(self.users.can_sign_in(EMAIL, "old"), True)
        self.assertEqual(self.resets.status(token), "expired")

    def test_an_expired_token_is_refused_like_an_unknown_one(self):
        token = self.resets.request(EMAIL)
        self.now = START + timedelta(days=365)
        with self.assertRaises(InvalidToken) as expired:
            self.resets.complete(token, "new")
        with self.assertRaises(InvalidToken) as unknown:
            self.resets.complete("unknown", "new")
        self.assertIs(type(expired.exception), InvalidToken)
        self.assertEqual(expired.exception.args, unknown.exception.args)

    def test_a_used_token_does_not_expire(self):
        token = self.resets.request(EMAIL)
        self.resets.complete(token, "new")
        self.now = START + WINDOW + TICK
        self.assertEqual(self.resets.status(token), "used")

    def test_an_expired_token_stays_expired_if_the_clock_is_set_back(self):
        token = self.resets.request(EMAIL)
        self.now = START + WINDOW + TICK
        self.assertEqual(self.resets.status(token), "expired")
        self.now = START
        self.assertEqual(self.resets.status(token), "expired")

    def test_random_operations_match_a_model(self):
        rng = random.Random(1)
        passwords = {EMAIL: "old", OTHER: "old"}
        self.users.set_password(OTHER, "old")
        owners, deadlines, statuses = {}, {}, {}
        for step in range(500):
            operation = rng.choice(["request", "wait", "complete", "status"]) if statuses else "request"
            if operation == "request":
                email = rng.choice([EMAIL, OTHER])
                token = self.resets.request(email)
                owners[token], deadlines[token], statuses[token] = email, self.now + WINDOW, "active"
            elif operation == "wait":
                self.now += timedelta(minutes=rng.randint(1, 5))
                for token, deadline in deadlines.items():
                    if statuses[token] == "active" and deadline < self.now:
                        statuses[token] = "expired"
            elif operation == "complete":
                token, password = rng.choice(list(statuses)[-6:]), f"password {step}"
                if statuses[token] == "active":
                    self.resets.complete(token, password)
                    passwords[owners[token]], statuses[token] = password, "used"
                else:
                    with self.assertRaises(InvalidToken, msg=f"step {step}"):
                        self.resets.complete(token, password)
            else:
                self.assertEqual({token: self.resets.status(token) for token in statuses}, statuses, f"step {step}")
            for email, password in passwords.items():
                self.assertIs(self.users.can_sign_in(email, password), True, f"step {step}")
