const NAME = "sandlot.theme";
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(NAME) ?? "auto";

function choose(theme: string) {
  root.dataset.theme = theme;
  localStorage.setItem(NAME, theme);
}

export const ThemeChoice = () => (
  <select
    aria-label="Theme"
    value={root.dataset.theme}
    onChange={(event) => choose(event.currentTarget.value)}
  >
    <option value="auto">Auto</option>
    <option value="light">Light</option>
    <option value="dark">Dark</option>
  </select>
);
