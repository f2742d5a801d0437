for (const figure of document.querySelectorAll("figure.table")) {
  const scroller = figure.querySelector(".scroll");
  const body = figure.querySelector("tbody");
  const headings = [...figure.querySelectorAll("th")];
  const filter = figure.querySelector("input");

  // Say what lies out of view, on each side.
  function showWhatIsHidden() {
    const slack = 2;
    const sides = {
      "↑ rows above": scroller.scrollTop > slack,
      "↓ more rows": scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight > slack,
      "← columns to the left": scroller.scrollLeft > slack,
      "→ more columns": scroller.scrollWidth - scroller.scrollLeft - scroller.clientWidth > slack,
    };
    figure.querySelector(".hint").textContent = Object.keys(sides).filter(side => sides[side]).join("  ");
    scroller.classList.toggle("more-below", sides["↓ more rows"]);
    scroller.classList.toggle("more-right", sides["→ more columns"]);
  }

  function showMatchingRows() {
    const words = (filter?.value ?? "").toLowerCase().split(/\s+/);
    let shown = 0;
    for (const row of body.rows) {
      const text = [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
      if (!row.hidden) row.classList.toggle("stripe", shown++ % 2 === 1);
    }
    if (filter) {
      const total = body.rows.length;
      figure.querySelector(".count").textContent = shown < total ? `${shown} of ${total} rows` : `${total} rows`;
    }
    scroller.scrollTop = 0;
    showWhatIsHidden();
  }

  // Numbers sort by their full precision, with those that are missing last either way.
  function sortBy(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const cell = row => row.cells[heading.cellIndex];
    const number = row => parseFloat(cell(row).dataset.value ?? cell(row).textContent);
    const byText = (a, b) => sign * cell(a).textContent.localeCompare(cell(b).textContent, undefined, {numeric: true});
    const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
    body.append(...[...body.rows].sort(heading.classList.contains("n") ? byNumber : byText));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    showMatchingRows();
  }

  for (const heading of headings) {
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      sortBy(heading);
    });
  }
  filter?.addEventListener("input", showMatchingRows);
  scroller.addEventListener("scroll", showWhatIsHidden);
  window.addEventListener("resize", showWhatIsHidden);
  showMatchingRows();
}
