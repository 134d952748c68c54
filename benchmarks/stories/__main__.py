"""Whether an agent's memory is true at the end of a life story.

Run from the checkout: .venv/bin/python -m benchmarks.stories [--jobs 6] [STORY ...]
The passes use the model of the SOUVERAINE_BIFROST__* variables, or the starter if there are none. The agent's
own model only says "Noted." The stories in data/stories/ were written and labelled by a model.
"""

import argparse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from benchmarks.stories import story as stories
from benchmarks.stories.checks import KINDS, failure
from benchmarks.stories.player import Player
from benchmarks.support.judged_model import add_arguments, judged_stack


def report(story, player, memory, verbose):
    """Prints the story's failures. Returns each check's kind, and why it failed or None."""
    results = [(check, failure(check, memory)) for check in story.checks]
    held = sum(not why for _, why in results)
    print(f"\n{story.name}: {held} of {len(results)} checks hold, after {len(story.messages)} exchanges")
    print(f"  facts: {dict(Counter(fact['status'] for fact in memory.facts))}")
    print(f"  model calls: {dict(player.model_calls())}")
    lines = [f"TROUBLE {trouble}" for trouble in player.troubles]
    lines += [f"FAILED {check.kind} {check.pattern}: {why}" for check, why in results if why]
    lines += [f"{fact['status']}, {fact['importance']}: {fact['text']}" for fact in memory.facts if verbose]
    print("".join(f"  {line}\n" for line in lines), end="", flush=True)
    return [(check.kind, why) for check, why in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stories", nargs="*", metavar="STORY", help=f"of {', '.join(stories.names())}")
    parser.add_argument("--verbose", action="store_true", help="print every fact")
    add_arguments(parser)
    options = parser.parse_args()
    chosen = [stories.load(name) for name in options.stories or stories.names()]
    results, unfinished = [], []
    with judged_stack(options.keep) as (stack, new_script), ThreadPoolExecutor(options.jobs) as pool:
        players = [(story, Player(stack, new_script(story.window), story)) for story in chosen]
        playing = {pool.submit(player.play): (story, player) for story, player in players}
        for done in as_completed(playing):
            story, player = playing[done]
            if error := done.exception():
                print(f"\n{story.name} did not finish, so all its checks fail: {error!r}", flush=True)
                unfinished.append(story.name)
                results += [(check.kind, "unfinished") for check in story.checks]
            else:
                results += report(story, player, done.result(), options.verbose)
    print()
    for kind in (*KINDS, "all"):
        if held := [not why for its_kind, why in results if kind in (its_kind, "all")]:
            print(f"{kind}: {sum(held)} of {len(held)} ({sum(held) / len(held):.1%})")
    print(f"failed, but suggested: {results.count(('current', 'only suggested'))}")
    if unfinished:
        raise SystemExit(f"Unfinished: {', '.join(unfinished)}")


if __name__ == "__main__":
    main()
