// Streamlit adds an entry to the history for each change of the query. Back should leave the page.

history.pushState = (state, title, url) => {
  const stays = new URL(url, location).pathname === location.pathname;
  History.prototype[stays ? "replaceState" : "pushState"].call(history, state, title, url);
};
