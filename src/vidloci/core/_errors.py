"""The errors that a user can act on."""


class VidlociError(Exception):
    """Bad input or a bad setting. The message is one line that names it and the cause."""


class ModelCallError(VidlociError):
    """A call to a model failed, so there is no reply: neither a right nor a wrong one."""


class PromptTooLarge(ModelCallError):
    """The model refused the prompt for its size, as it will refuse the others like it."""


class ModelRefused(VidlociError):
    """Every later call would fail as this one did: a bad key, an unknown model, or no credit. So stop."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
