// Holds the page at a place while its charts take their heights, until the reader moves.

/** @type {(() => void) | null} */
let goThere = null;
let heldAt = 0;

function apply() {
  goThere?.();
  heldAt = scrollY;
}

/** @param {Element | number} place an element, or a distance from the top */
export function holdAt(place) {
  goThere = () => (typeof place === "number" ? scrollTo(0, place) : place.scrollIntoView());
  apply();
}

new ResizeObserver(apply).observe(document.body);
for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (goThere = null), { capture: true, passive: true });
addEventListener("scroll", () => {
  if (scrollY !== heldAt) goThere = null;
});
