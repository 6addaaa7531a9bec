"""Sending goals and answering cards from Slack, Telegram or Discord. It needs asyncio."""

from collections.abc import Mapping
from typing import Any

from bernstein.extension import Command, Extension


class ChatExtension(Extension):
    commands = (
        Command("chat", "Serve", f"{__name__}.commands", "Follow and steer runs from a chat channel."),
    )

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.chat.settings import SECTION

        return {"chat": SECTION}


extension = ChatExtension()
