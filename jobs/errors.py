"""The two ways in which work ends early without anything being wrong with Trueloop."""


class Trouble(Exception):
    """Something that a person can put right. The message names the cause and the fix; no traceback is shown."""


class Cancelled(BaseException):
    """The step in flight must end now. Like KeyboardInterrupt, it passes through `except Exception`."""
