// Scrolls through a conversation of any length with one stretch of it in the page.
import { useLayoutEffect, useRef } from "../lib/ui.js";

const SCREENS_AHEAD = 2;
const AT_END_PIXELS = 24;

const topOf = (element) => element.getBoundingClientRect().top;

function middleMessage(box) {
  const middle = topOf(box) + box.clientHeight / 2;
  const rows = [...box.querySelectorAll("[data-message]")];
  return rows.findLast((row) => topOf(row) <= middle) ?? rows[0];
}

/** Give `box` and `onScroll` to the element that scrolls. It goes to the `marked` message when that changes. */
export function useScrolling({ page, at, moveTo }, marked) {
  const box = useRef();
  const place = useRef({ follows: !marked, goal: marked, marked, top: 0 }).current;
  // Read before the page changes, to put the same message back in the same place.
  const anchor = box.current && page !== place.page && !place.follows && middleMessage(box.current);
  const anchorTop = anchor && topOf(anchor);

  function scrollTo(top) {
    box.current.scrollTop = top;
    place.top = box.current.scrollTop;
  }

  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = box.current;
    const below = scrollHeight - clientHeight - scrollTop;
    const wentUp = scrollTop < place.top;
    place.top = scrollTop;
    if (!page || page.at !== at || place.goal) return;
    // New text moves the end away too, so only going up stops the following.
    place.follows = !page.has_newer && (below < AT_END_PIXELS || (place.follows && !wentUp));
    box.current.classList.toggle("away", page.has_newer || below > clientHeight);
    const ahead = SCREENS_AHEAD * clientHeight;
    if (place.follows) {
      // A marked message stays in the page until more has been said than its stretch holds.
      if (at !== marked || page.last_run?.active) moveTo(undefined);
    } else if ((page.has_older && scrollTop < ahead) || (page.has_newer && below < ahead)) {
      moveTo(middleMessage(box.current)?.dataset.message);
    }
  }

  function toEnd() {
    Object.assign(place, { follows: true, goal: undefined });
    moveTo(undefined);
    scrollTo(box.current.scrollHeight);
  }

  useLayoutEffect(() => {
    if (marked !== place.marked) {
      place.marked = marked;
      if (!marked) return toEnd();
      Object.assign(place, { follows: false, goal: marked });
      moveTo(marked);
    }
    const isNew = page !== place.page;
    place.page = page;
    if (place.goal && page?.at === place.goal) {
      const row = box.current.querySelector(".marked");
      Object.assign(place, { follows: !row && !page.has_newer, goal: undefined });
      row?.focus({ preventScroll: true });
      row?.scrollIntoView({ block: row.offsetHeight < box.current.clientHeight ? "center" : "start" });
    } else if (anchor?.isConnected && Math.abs(topOf(anchor) - anchorTop) >= 1) {
      scrollTo(box.current.scrollTop + topOf(anchor) - anchorTop);
    }
    if (place.follows) scrollTo(box.current.scrollHeight);
    if (isNew) onScroll();
  });

  useLayoutEffect(() => {
    // Images, folds, the typeface and a growing composer all move the end.
    const sizes = new ResizeObserver(() => place.follows && scrollTo(box.current.scrollHeight));
    for (const element of [box.current, box.current.firstElementChild]) sizes.observe(element);
    return () => sizes.disconnect();
  }, []);

  return { box, onScroll, toEnd };
}
