"""Boosted trees and the network for tables, and the inputs that both read."""
