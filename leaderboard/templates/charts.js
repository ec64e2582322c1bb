// Draw each chart at its box's width, and again when that width changes.
const resized = new ResizeObserver(boxes => {
  for (const { target: box } of boxes) {
    const width = box.clientWidth;
    if (!width || width === box.drawnWidth) continue;
    box.drawnWidth = width;
    box.drawn = Promise.resolve(box.drawn).then(before => {
      before?.finalize();
      const { left = 0, right = 0 } = box.spec.padding ?? {};
      const spec = { ...structuredClone(box.spec), width: width - left - right };
      return vegaEmbed(box, spec, { renderer: "svg", actions: false });
    });
  }
});
for (const box of document.querySelectorAll(".chart")) {
  box.spec = JSON.parse(box.dataset.spec);
  // Keep room for the chart, so that a link to a place below it does not land too high.
  const { top = 0, bottom = 0 } = box.spec.padding ?? {};
  box.style.height = `${box.spec.height + top + bottom}px`;
  resized.observe(box);
}
