// Charts and tabs. A chart is drawn when it is first shown, since a hidden one has no size.

function draw(place, figure) {
  Plotly.react(place, figure.data, figure.layout, { responsive: true, displayModeBar: false, typesetMath: false });
}

function drawCharts(within) {
  for (const place of within.querySelectorAll("[data-figure]")) {
    if (!place.closest("[hidden]")) draw(place, JSON.parse(place.dataset.figure));
  }
}

for (const tabs of document.querySelectorAll(".tabs")) {
  const buttons = [...tabs.querySelectorAll(".choices button")];
  const panes = tabs.querySelectorAll(".pane");
  for (const chosen of buttons) {
    chosen.onclick = () => {
      buttons.forEach((button, place) => {
        button.setAttribute("aria-pressed", button === chosen);
        panes[place].hidden = button !== chosen;
      });
      drawCharts(tabs);
    };
  }
}
drawCharts(document);
