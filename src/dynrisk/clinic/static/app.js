// The browser alone holds the patients. Each edit sends the whole form, and shows the HTML that comes back.
const form = document.querySelector("form");
const byId = (id) => document.getElementById(id);
const requests = {};

async function post(path, signal) {
  const body = new FormData(form);
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > Number(form.dataset.mostBytes)) throw new Error(form.dataset.tooLarge);
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("No answer. If a file has changed, choose it again. Otherwise check that dynrisk serve still runs.");
  });
  if (!response.ok) throw new Error(response.status === 413 ? form.dataset.tooLarge : await response.text());
  return response;
}

function showError(part, error) {
  const message = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
  message.textContent = error.message;
  part.replaceChildren(message);
}

// Old numbers fade at once, and an answer to an older edit is never shown.
async function refresh(name, pause = 0) {
  requests[name]?.abort();
  const { signal } = (requests[name] = new AbortController());
  const part = byId(name);
  part.ariaBusy = true;
  await new Promise((resolve) => setTimeout(resolve, pause));
  try {
    const html = await (await post(name, signal)).text();
    if (!signal.aborted) part.innerHTML = html;
  } catch (error) {
    if (!signal.aborted) showError(part, error);
  }
  if (!signal.aborted) part.ariaBusy = false;
}

function choose(id) {
  byId("chosen").value = id;
  for (const field of byId("further").elements) field.value = "";
}

function update(edited) {
  const typed = form.elements._source.value === "typed";
  if (edited?.type === "file" || edited?.type === "radio") choose("");
  byId("typed").hidden = byId("typed").disabled = !typed;
  byId("list").hidden = byId("files").hidden = byId("files").disabled = typed;
  byId("save").hidden = !typed;
  byId("further").hidden = !typed && !byId("chosen").value;
  if (!typed && !edited?.closest("#further")) refresh("list", 100);
  refresh("patient", 100);
}

async function download(kind) {
  byId("status").textContent = "Making the sheet…";
  try {
    const href = URL.createObjectURL(await (await post(`sheet.${kind}`)).blob());
    Object.assign(document.createElement("a"), { href, download: `clinic.${kind}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    byId("status").textContent = "";
  } catch (error) {
    showError(byId("status"), error);
  }
}

function addVisit() {
  const visit = byId("visits").lastElementChild.cloneNode(true);
  for (const field of visit.querySelectorAll("input, select")) field.value = "";
  byId("visits").append(visit);
  visit.querySelector("input").focus();
}

form.addEventListener("input", (event) => update(event.target));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("click", async ({ target }) => {
  if (target.id === "add-visit") addVisit();
  if (target.dataset.download) download(target.dataset.download);
  if (target.dataset.patient) {
    choose(target.dataset.patient);
    byId("further").hidden = false;
    await refresh("patient");
    byId("patient").querySelector("h2")?.focus();
  }
});
// A file dropped beside its field would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.target.type === "file" || event.preventDefault());
}
update();
