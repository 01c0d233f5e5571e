// Holds the page at a place while its charts take their heights, until the reader moves.

/** @type {Element | number | null} */
let held = null;
let reached = 0;

function apply() {
  if (typeof held === "number") scrollTo(0, held);
  else held?.scrollIntoView();
  reached = scrollY;
}

/** @param {Element | number} place an element, or a distance from the top */
export function holdAt(place) {
  held = place;
  apply();
}

/** Returns how far the page is scrolled, or will be once it is long enough. */
export function scrolledBy() {
  return typeof held === "number" && scrollY === reached ? held : scrollY;
}

new ResizeObserver(apply).observe(document.body);
for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (held = null), { capture: true, passive: true });
addEventListener("scroll", () => {
  if (scrollY !== reached) held = null;
});
