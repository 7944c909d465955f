import unittest

from accounts import InvalidToken, PasswordResets, Users

EMAIL = "user@example.com"


class PasswordResetTest(unittest.TestCase):
    def setUp(self):
        self.users = Users()
        self.users.set_password(EMAIL, "old")
        self.resets = PasswordResets(self.users)

    def test_a_new_token_is_active(self):
        self.assertEqual(self.resets.status(self.resets.request(EMAIL)), "active")

    def test_a_stranger_gets_no_token(self):
        self.assertIsNone(self.resets.request("stranger@example.com"))

    def test_a_token_changes_the_password(self):
        self.resets.complete(self.resets.request(EMAIL), "new")
        self.assertTrue(self.users.can_sign_in(EMAIL, "new"))
        self.assertFalse(self.users.can_sign_in(EMAIL, "old"))

    def test_a_token_works_once(self):
        token = self.resets.request(EMAIL)
        self.resets.complete(token, "new")
        self.assertEqual(self.resets.status(token), "used")
        with self.assertRaises(InvalidToken):
            self.resets.complete(token, "newer")
