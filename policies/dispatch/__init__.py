"""Policies that decide who is offered which order, and at what price."""
