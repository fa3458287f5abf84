"""The daemon that takes every change, and answers its doors."""
