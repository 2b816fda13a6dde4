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

// Turning one agent on or off is a custom choice. That shows at once here, so the server need not work it out.
document.querySelector("form.imports [name=shown]")?.remove();
document.querySelector("form.imports")?.addEventListener("change", ({ target }) => {
  if (target.name === "source") target.form.elements.mode.value = "custom";
});
