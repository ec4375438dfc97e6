// Every page works without this file. It adds live proposals, keys, and a safer editor.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showLocalTimes(within) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time", within)) time.textContent = format.format(new Date(time.dateTime));
}

// Cards are only ever added at the end, so that nothing moves under a reviewer's hand.
function followProposals(list) {
  async function poll() {
    const response = await fetch(`${list.dataset.news}&since=${list.dataset.stamp}`);
    if (!response.ok) throw new Error(response.statusText);
    if (response.status === 204) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const news = page.getElementById("proposals");
    const waiting = news.dataset.waiting.split(" ").filter(Boolean);
    for (const card of all("article:not(.gone)", list)) {
      if (waiting.includes(card.id.slice(2))) continue;
      card.classList.add("gone");
      for (const control of all("button, input", card)) control.disabled = true;
      card.querySelector(".actions").prepend("Decided or changed elsewhere.");
    }
    for (const card of all("article", news)) {
      if (document.getElementById(card.id)) continue;
      showLocalTimes(card);
      list.append(card);
    }
    list.dataset.stamp = news.dataset.stamp;
    document.getElementById("count").textContent = waiting.length;
  }
  async function again() {
    const isFine = document.hidden || (await poll().then(() => true, () => false));
    document.getElementById("offline").hidden = isFine;
    setTimeout(again, 2000);
  }
  setTimeout(again, 2000);
}

function listenForKeys(list) {
  // After a decision, the next proposal is ready for the next key.
  if (document.querySelector(".said")) list.querySelector("article")?.focus({ preventScroll: true });
  document.addEventListener("keydown", (event) => {
    const current = event.target.closest("article");
    if (event.key === "Escape") return current?.focus();
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "j" || event.key === "k") {
      const cards = all("article", list);
      cards[current ? cards.indexOf(current) + (event.key === "j" ? 1 : -1) : 0]?.focus();
      return;
    }
    const control = all("[data-key]", current ?? list).find((one) => one.dataset.key === event.key);
    if (!current || !control || event.repeat) return;
    event.preventDefault();
    if (control.name === "reason") control.focus();
    else control.click();
  });
}

function goToLine(area, line) {
  const rows = area.value.split("\n");
  const start = rows.slice(0, line - 1).reduce((sum, row) => sum + row.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (rows[line - 1] ?? "").length);
  area.scrollTop = (line - 4) * parseFloat(getComputedStyle(area).lineHeight);
}

function setUpEditor(form) {
  const areas = all("textarea", form);
  const problems = all("[data-line]", form);
  const areaOf = (problem) => areas.find((area) => area.dataset.file === problem.dataset.file) ?? areas[0];
  for (const area of areas) {
    const gutter = area.previousElementSibling;
    const wrong = problems.filter((one) => areaOf(one) === area).map((one) => +one.dataset.line);
    const number = () => {
      const marks = area.value.split("\n").map((_, n) => (wrong.includes(n + 1) ? "● " : "") + (n + 1));
      gutter.textContent = marks.join("\n") + "\n\n";
    };
    number();
    area.addEventListener("input", number);
    area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  }
  for (const one of problems) one.addEventListener("click", () => goToLine(areaOf(one), +one.dataset.line));
  if (problems.length) problems[0].click();
  else if (+form.dataset.start) goToLine(areas[0], +form.dataset.start);

  let isUnsaved = Boolean(form.querySelector(".alert"));
  form.addEventListener("input", () => (isUnsaved = true));
  addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
  // If the server or the sign-in is gone, submitting would replace the page and its text.
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const check = new URL("files", form.action);
    check.search = new URL(form.action).search;
    const isUp = await fetch(check, { method: "HEAD" }).then((response) => response.ok, () => false);
    if (!isUp) return alert("The console cannot be reached, or you are signed out. Your text is still here.");
    isUnsaved = false;
    form.submit();
  });
}

showLocalTimes(document);
all("[data-guard]").forEach(setUpEditor);
for (const list of all("#proposals")) {
  followProposals(list);
  listenForKeys(list);
}
for (const form of all("[data-switch]")) {
  form.querySelector("button").hidden = true;
  form.addEventListener("change", () => form.submit());
}
for (const button of all("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}
document.addEventListener("click", (event) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(event.target);
});
