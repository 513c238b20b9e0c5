// What must happen in the browser: the dialog, the address bar, and calls to the grid. It decides and computes nothing.

const gridApi = () => (document.querySelector(".grid") ? dash_ag_grid.getApiAsync({ grid: 0 }) : null);

function changeAddress(change) {
  const address = new URL(location);
  change(address.searchParams);
  history.replaceState(history.state, "", address);
  for (const link of document.querySelectorAll(".downloads a")) link.search = address.search;
}

window.dash_clientside = window.dash_clientside ?? {};
dash_clientside.shelfcast = {
  isNarrow: () => innerWidth < 600,

  // From now on, a reload or a passed-on link shows this same night.
  pinNight(address) {
    if (address) changeAddress((query) => query.set("run", new URLSearchParams(address[1]).get("run")));
  },

  recordGrid([request]) {
    if (!request) return;
    changeAddress((query) => {
      for (const [name, model] of [["filter", request.filterModel], ["sort", request.sortModel]]) {
        if (Object.keys(model ?? {}).length) query.set(name, JSON.stringify(model));
        else query.delete(name);
      }
    });
  },

  async search([words]) {
    const api = await gridApi();
    if (!api || (api.getFilterModel().search?.filter ?? "") === (words ?? "")) return;
    await api.setColumnFilterModel("search", words ? { filterType: "text", type: "contains", filter: words } : null);
    api.onFilterChanged();
  },

  async refreshGrid() {
    const api = await gridApi();
    api?.deselectAll();
    api?.refreshInfiniteCache();
  },

  showDialog(draft) {
    const dialog = document.getElementById("dialog");
    if (!draft) return dialog?.close();
    if (dialog.open) return;
    dialog.showModal();
    setTimeout(() => dialog.querySelector("input[type=text]")?.select());
  },

  closeDialog() {
    dash_clientside.set_props("draft", { data: null });
  },
};

const NodeLink = ({ data, value }) =>
  data ? React.createElement(dash_core_components.Link, { href: data._link, className: "link" }, value) : null;
const Glance = (cell) =>
  React.createElement("div", { className: "glance" }, NodeLink(cell), React.createElement("small", {}, cell.data?._glance));
window.dashAgGridComponentFunctions = { NodeLink, Glance };

window.dashAgGridFunctions = {
  shelfcastTheme: (theme) =>
    theme.withParams({
      accentColor: "#1f5f99",
      borderColor: "#e3e7eb",
      foregroundColor: "#1c2733",
      headerTextColor: "#66727f",
      headerBackgroundColor: "#fff",
      fontFamily: "inherit",
      fontSize: 13,
      headerFontSize: 12,
      cellHorizontalPadding: 10,
      wrapperBorderRadius: 10,
    }),
};
