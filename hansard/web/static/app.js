// Conveniences only: every page works without this.
"use strict";

for (const button of document.querySelectorAll("button.copy")) {
  button.hidden = !navigator.clipboard;
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

const search = document.querySelector("input[type=search]");
const filters = document.querySelector("details.filters");
if (search) search.nextElementSibling.hidden = false;

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select");
  if (event.key === "/" && search && !typing && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (event.key === "Escape" && filters?.open) {
    filters.open = false;
    filters.firstElementChild.focus();
  }
});

document.addEventListener("click", (event) => {
  if (filters && !filters.contains(event.target)) filters.open = false;
});

// An address then holds only the filters that are in use.
document.querySelector("form.finder")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// Back brings a page as it was left, with choices in the panel that its list does not have.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.querySelector("form.finder")?.reset();
  if (filters) filters.open = false;
});

// The mark that has the most different words in the lines just below it.
function bestMark(message) {
  const marks = [...message.querySelectorAll("mark")].filter((mark) => !mark.closest("details:not([open])")).slice(0, 5000);
  const tops = marks.map((mark) => mark.getBoundingClientRect().top);
  const counts = marks.map((_, first) => {
    const near = marks.slice(first, first + 20).filter((_, next) => Math.abs(tops[first + next] - tops[first]) < 50);
    return new Set(near.map((mark) => mark.textContent.toLowerCase())).size;
  });
  return marks[counts.indexOf(Math.max(...counts))];
}

// An address leads to the top of a message, and its words may be far below, in a result that scrolls by itself.
function revealAddressed() {
  const message = document.querySelector(".message.addressed");
  if (!message || (location.hash && location.hash !== `#${message.id}`)) return;
  const isUnfolding = new URLSearchParams(location.search).has("open");
  const mark = isUnfolding ? null : bestMark(message);
  if (!location.hash) message.scrollIntoView();
  (mark ?? message.querySelector(".asked"))?.scrollIntoView({ block: "center" });
}

// After Back or a reload, the browser returns to where the reader was.
addEventListener("load", () => {
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") revealAddressed();
});

// Turning one agent on or off is a custom choice. That shows at once here, so the server need not work it out.
document.querySelector("form.imports [name=shown]")?.remove();
document.querySelector("form.imports")?.addEventListener("change", ({ target }) => {
  if (target.name === "source") target.form.elements.mode.value = "custom";
});
