"""Policies that plan whole routes."""
