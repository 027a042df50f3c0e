// Light or dark: the system's choice, until the person makes their own.

const system = matchMedia("(prefers-color-scheme: dark)");

/** Sends the event "change". */
export const themeChanges = new EventTarget();

/** @returns {"light" | "dark"} */
export function theme() {
  const chosen = localStorage.getItem("theme");
  return chosen === "light" || chosen === "dark" ? chosen : system.matches ? "dark" : "light";
}

export function toggleTheme() {
  localStorage.setItem("theme", theme() === "dark" ? "light" : "dark");
  apply();
}

function apply() {
  document.documentElement.style.colorScheme = theme();
  themeChanges.dispatchEvent(new Event("change"));
}

system.addEventListener("change", apply);
apply();
