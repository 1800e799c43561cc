// Waits for the person's answer in the application, then goes on. Without scripts they press "Continue".
export {};
const form = document.forms[0];
const body = new URLSearchParams([["action", "wait"]]);
for (const field of form.querySelectorAll("input")) body.append(field.name, field.value);
for (;;) {
  const pause = new Promise((resolve) => setTimeout(resolve, 1000));
  const answer = await fetch(location.href, { method: "POST", body }).catch(() => undefined);
  if (answer && answer.status !== 202 && answer.status < 500) break;
  await pause;
}
form.querySelector("button")?.click();
