"""Ways to pass messages: a bounded mailbox, a one-shot reply, and a folder of signal files."""

from bernstein_mailbox.mailbox import Mailbox
from bernstein_mailbox.reply import Reply
from bernstein_mailbox.signal_box import SignalBox

__all__ = ["Mailbox", "Reply", "SignalBox"]
