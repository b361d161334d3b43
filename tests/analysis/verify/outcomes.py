"""Read a result of `verify`."""


def failures(result):
    """Return the codes of each check that failed, by its name."""
    return {c.name: [f.code for f in c.failures] for c in result.checks if c.status == "failed"}


def check(result, name):
    (found,) = (check for check in result.checks if check.name == name)
    return found


def statuses(result):
    return {check.name: (check.status, check.basis) for check in result.checks}
