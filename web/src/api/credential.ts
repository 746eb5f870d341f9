// A login's token is shared by the browser's tabs. An API key, which may never expire, stays in one.
const NAME = "sandlot.credential";

export const changes = new EventTarget();

export const credential = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export const isLogin = (secret: string) => secret.startsWith("slt_");

export function keepCredential(secret: string) {
  sessionStorage.clear();
  (isLogin(secret) ? localStorage : sessionStorage).setItem(NAME, secret);
  changes.dispatchEvent(new CustomEvent("change"));
}

export function forgetCredential(reason?: string) {
  if (sessionStorage.getItem(NAME) === null) localStorage.removeItem(NAME);
  sessionStorage.clear();
  changes.dispatchEvent(new CustomEvent("change", { detail: reason }));
}

addEventListener("storage", ({ key }) => {
  if (key === NAME) changes.dispatchEvent(new CustomEvent("change"));
});
