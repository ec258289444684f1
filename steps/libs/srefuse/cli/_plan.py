import argparse


def show_plan(options: argparse.Namespace) -> None: ...
