"""This benchmark times the commands and page actions that a new user tries first."""
