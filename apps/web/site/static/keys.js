// The keyboard, and the reason being typed. No single key decides: `a` or `r` chooses, Enter sends.

const one = (selector) => document.querySelector(selector);
const form = one("#decide");
const reason = one("#reason");
const hint = one("#hint")?.textContent;
let armed = null;

function arm(button) {
  armed?.classList.remove("armed");
  armed = button?.disabled ? null : button;
  armed?.classList.add("armed");
  hintAt(armed);
  if (armed) reason.focus();
}

function hintAt(button) {
  const action = button?.textContent.toLowerCase();
  one("#hint").textContent = action ? `Enter will ${action}; Esc cancels` : hint;
}

function step(by) {
  const links = [...document.querySelectorAll("#waiting li a")];
  const beyond = one(`#waiting a[rel=${by > 0 ? "next" : "prev"}]`);
  (one("#onward") ?? links[links.findIndex((link) => link.ariaCurrent) + by] ?? beyond)?.click();
}

function shortcut(key) {
  if (key === "/" && one("#q")) return () => one("#q").select();
  if ((key === "j" || key === "k") && one("#waiting")) return () => step(key === "j" ? 1 : -1);
  if (key === "a" && form) return () => arm(one("[value=approve]"));
  if (key === "r" && form) return () => arm(one("[value=reject]"));
  const pick = document.getElementById(`pick-${key}`);
  return pick && (() => (pick.focus(), pick.click()));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const typing = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
  let act = !typing && !event.repeat && localStorage.keys !== "off" && shortcut(event.key);
  if (event.key === "Escape" && form) act = () => (arm(null), reason.blur());
  // Enter on a radio button would press the form's first button, whichever was chosen.
  if (event.key === "Enter" && form && event.target.matches("#decide input, [name=pick]")) {
    act = () => armed?.click();
  }
  if (event.key === "Enter" && event.target === reason && armed && !event.repeat) act = () => armed.click();
  if (act) {
    event.preventDefault();
    act();
  }
});

// The page that confirms a decision ends its draft. After a refusal, the draft stays.
if (one(".banner.good")) sessionStorage.removeItem(sessionStorage.sent);

if (form) {
  // A draft is filed under the case's first entry, so it follows a case that changes its id.
  const draft = form.dataset.about && `reason ${form.dataset.about}`;
  if (draft) {
    reason.value ||= sessionStorage.getItem(draft) ?? "";
    reason.addEventListener("input", () => sessionStorage.setItem(draft, reason.value));
    form.addEventListener("submit", () => (sessionStorage.sent = draft));
  }
  const namePick = () => {
    const name = one("[name=pick]:checked + b")?.textContent;
    if (name) one("[value=approve]").textContent = `Approve ${name}`;
    if (armed) hintAt(armed);
  };
  document.addEventListener("change", namePick);
  namePick();

  one(".keys").hidden = false;
  one("#keys").checked = localStorage.keys !== "off";
  one("#keys").addEventListener("change", ({ target }) => (localStorage.keys = target.checked ? "on" : "off"));

  document.addEventListener("refreshed", () => {
    const closed = "closed" in one("#case").dataset;
    for (const button of form.querySelectorAll("button")) button.disabled = closed;
    form.hidden = closed && !reason.value;
    if (closed) arm(null);
  });
}
