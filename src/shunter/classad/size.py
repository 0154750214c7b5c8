"""Hold an ad that is built, or that comes from a queue, to the size limits for files of ads."""

from shunter.classad.ad import AdView, line_name
from shunter.classad.formats.stream import MAX_AD_SIZE, MAX_ATTRIBUTES, TOO_MANY_ATTRIBUTES
from shunter.classad.limits import MAX_LINE_SIZE
from shunter.diagnostics import ShunterError


class AdTooLargeError(ShunterError):
    """An ad is past a size limit. The message names the limit."""


def check_size(ad: AdView) -> None:
    """Raise AdTooLargeError if the ad passes the limit on number of attributes, total size or line length."""
    if len(lines := [*ad.all_lines()]) > MAX_ATTRIBUTES:
        raise AdTooLargeError(TOO_MANY_ATTRIBUTES)
    # Joining is quicker than adding up the lengths.
    if (size := len("".join(lines)) + len(lines)) > MAX_AD_SIZE:
        raise AdTooLargeError(f"the ad is larger than the limit of {MAX_AD_SIZE:,} characters")
    if size > MAX_LINE_SIZE and len(longest := max(lines, key=len)) > MAX_LINE_SIZE:
        name = line_name(longest)[:100]
        raise AdTooLargeError(f"`{name}` is longer than the limit of {MAX_LINE_SIZE:,} characters")


class GrowthCheck:
    """Stops an ad that is being built from filling memory, without measuring it at every write."""

    _unchecked = 0

    def note_write(self, ad: AdView, size: int) -> None:
        """Count `size` characters written to the ad, and check its size after every MAX_AD_SIZE of them.

        Raises AdTooLargeError if that check fails.
        """
        self._unchecked += size
        if self._unchecked > MAX_AD_SIZE:
            self._unchecked = 0
            check_size(ad)
