from souveraine_gateway.schemas.tools import NewTool

ORDER = '''
def helper(count):
    return count * 2

def NAME(item: str, count: int = 1, sizes: Optional[List[Literal["s", "l"]]] = None, *, agent_state=None):
    """Orders pastries.

    Args:
        item (str): What to order.
    """
    print("ordering")
    return {"item": item, "count": helper(count), "for": agent_state.id}
'''


def test_source_is_taken_as_editors_save_it():
    indented = "".join(f"    {line}" if line.strip() else line for line in ORDER.splitlines(keepends=True))
    for variant in ("\ufeff" + ORDER, ORDER.replace("\n", "\r\n"), indented):
        assert NewTool(source_code=variant).source_code == ORDER
