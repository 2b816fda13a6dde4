"""Cost, in the words that the command line and the app share."""

from hansard.wording.text import counted, money
from memory.index.usage import Spend

_NAMED_MODELS = 10


def marked_cost(spend: Spend) -> str:
    """With `~` if any of it is an estimate, and `+` if it leaves something out. Empty if nothing is known."""
    if spend.total_cost is None:
        return ""
    is_partial = spend.priced_replies < spend.replies or bool(spend.unpriced_models)
    return "~" * (spend.estimated_cost is not None) + money(spend.total_cost) + "+" * is_partial


def cost_remarks(total: Spend) -> list[str]:
    """How much of a total is estimated, and what it leaves out."""
    remarks = []
    if total.estimated_cost is not None:
        reported = f", and agents reported {money(total.cost)}" if total.cost else ""
        remarks.append(f"~ marks an estimate: {money(total.estimated_cost)} is from prices per token{reported}.")
    if total.priced_replies < total.replies:
        remarks.append(f"The cost covers {total.priced_replies:,} of {counted(total.replies, 'reply', 'replies')}.")
    elif total.replies and total.total_cost is not None:
        remarks.append(f"The cost covers every reply ({total.replies:,}).")
    if names := [model or "a model that was not recorded" for model in total.unpriced_models]:
        more = f" and {len(names) - _NAMED_MODELS:,} more" if len(names) > _NAMED_MODELS else ""
        remarks.append(f"No price is known for {', '.join(names[:_NAMED_MODELS])}{more}.")
    if total.uncounted_replies:
        remarks.append(f"Agents counted no tokens for {counted(total.uncounted_replies, 'reply', 'replies')}.")
    return remarks
