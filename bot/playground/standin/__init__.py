"""A stateful stand-in for GitHub on loopback: REST, GraphQL, git over HTTP and signed webhooks."""

from bot.playground.standin.controls import StandIn

__all__ = ["StandIn"]
