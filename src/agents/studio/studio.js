// A click is aimed at what was on the screen a moment before. So buttons that decide something take
// no click just after they have appeared, or have moved for any reason but the reader's scrolling.
(() => {
  const SETTLE_MS = 600;
  const places = new WeakMap(), timers = new WeakMap();

  function measure(isScroll) {
    for (const button of document.querySelectorAll(".guarded button")) {
      const top = button.getBoundingClientRect().top;
      if (!places.has(button) || (!isScroll && Math.abs(top - places.get(button)) > 4)) {
        button.dataset.moved = "";
        clearTimeout(timers.get(button));
        timers.set(button, setTimeout(() => delete button.dataset.moved, SETTLE_MS));
      }
      places.set(button, top);
    }
  }

  function showActiveAgent() {
    const node = document.querySelector(".picture .node.active");
    if (!node || places.has(node)) return;
    places.set(node, 0);
    const picture = node.closest(".picture");
    const inner = node.getBoundingClientRect(), outer = picture.getBoundingClientRect();
    picture.scrollBy(
      (inner.left + inner.right - outer.left - outer.right) / 2,
      (inner.top + inner.bottom - outer.top - outer.bottom) / 2,
    );
  }

  let hasShownSought = false;
  function showSoughtMessage() {
    const review = !hasShownSought && document.querySelector(".review.sought");
    if (!review) return;
    hasShownSought = true;
    review.scrollIntoView({ block: "center" });
  }

  const changes = { childList: true, subtree: true, characterData: true, attributeFilter: ["class"] };
  new MutationObserver(() => {
    measure(false);
    showActiveAgent();
    showSoughtMessage();
  }).observe(document, changes);
  addEventListener("scroll", () => measure(true), true);
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(".guarded button")) event.stopPropagation();
  }, true);
})();
