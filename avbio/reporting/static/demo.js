// What an application's own page does: get a token from its server, and ask it for the result.
"use strict";
const form = document.querySelector("form"), capture = document.querySelector("avbio-capture");
const answer = document.querySelector("#answer");
let attempt;

function choose() {
  form.elements.name.disabled = form.elements.kind.value === "check";
  answer.textContent = "";
  capture.reset();
}

// A name is needed before the camera opens.
capture.addEventListener("click", (event) => form.reportValidity() || event.stopPropagation(), true);
form.addEventListener("input", choose);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  capture.shadowRoot.querySelector("button").focus();
});

capture.openAttempt = async () => {
  const response = await fetch("demo/attempts", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(Object.fromEntries(new FormData(form))),
  });
  if (!response.ok) throw new Error(`status ${response.status}`);
  attempt = await response.json();
  return attempt.token;
};

capture.addEventListener("avbio-done", async ({ detail }) => {
  answer.textContent = "";
  if (detail.outcome !== "passed") return;
  // The event only says when to ask. A browser can be made to say anything.
  const { passed } = await (await fetch(`demo/attempts/${attempt.id}`)).json();
  answer.textContent = passed ? "The server has confirmed it." : "";
});
