// The form and its result. `assess` is defined in client.js or in calculator.js.
// To prevent HTML injection, users' text is only ever assigned to textContent.

const getElement = (id) => document.getElementById(id);
const config = JSON.parse(getElement("config").textContent);
const form = getElement("patient");
const inputs = [...form.querySelectorAll("input, select")];
const MAX_CONTRIBUTION_COUNT = 8;
const MIN_CONTRIBUTION = 0.05; // in log-odds: a change of about 5% in the odds
let formVersion = 0; // incremented on each change, so that a stale response is discarded

const isInvalid = (state) => state >= config.state.FAR;
const hasTooManyMissing = (states) =>
  states.filter((state) => state === config.state.MISSING).length > config.maxMissing;

// Many phones' keypads have only a comma. 1,250 could mean either number, so it is left as text.
function normalizeDecimalComma(text) {
  const isAmbiguous = /^\s*[-−+]?[1-9]\d{0,2},\d{3}\s*$/.test(text);
  return isAmbiguous ? text : text.replace(/^(\s*[-−+]?\d*),(\d+\s*)$/, "$1.$2");
}

function createElement(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function showOnlyPanels(...ids) {
  for (const panel of getElement("result").children) panel.hidden = !ids.includes(panel.id);
}

function markFields(states) {
  inputs.forEach((input, index) => {
    const state = states[index];
    const hasNote = state > config.state.MISSING;
    const note = getElement(`note-${index}`);
    note.textContent = hasNote ? `This ${config.stateMessages[state]}.` : "";
    note.className = isInvalid(state) ? "error" : "warning";
    input.setAttribute("aria-invalid", isInvalid(state));
  });
}

// Mirrors InputValidationResult.format_flags, with titles in place of column names.
// Returns whether there is any flag.
function renderFlags(states) {
  const indices = [...states.keys()].filter((index) => states[index]);
  indices.sort((a, b) => isInvalid(states[b]) - isInvalid(states[a]));
  const messages = indices.map((index) =>
    `${config.fields[index].title} ${config.stateMessages[states[index]]}`);
  if (hasTooManyMissing(states)) messages.unshift(config.tooManyMissingMessage);
  getElement("flags").replaceChildren(...messages.map((text) => createElement("li", text)));
  return messages.length > 0;
}

// A risk is never rounded to 0% or 100%, which would suggest certainty.
function writeRisk(data, risk) {
  data.value = risk;
  if (risk < 0.001) data.textContent = "Under 0.1%";
  else if (risk > 0.999) data.textContent = "Over 99.9%";
  else data.textContent = `${(100 * risk).toFixed(1)}%`;
}

function showClasses(risks, predictedIndex) {
  [...getElement("classes").children].forEach(({ children: [label, bar, data] }, index) => {
    writeRisk(data, risks[index]);
    bar.style.setProperty("--size", `${100 * risks[index]}%`);
    if (index === predictedIndex) getElement("named").textContent = label.textContent;
  });
}

function showRisk(risk, flagged) {
  const cases = Math.round(100 * risk);
  writeRisk(getElement("risk"), risk);
  const count = getElement("count");
  if (cases < 1) count.textContent = "Fewer than 1";
  else if (cases > 99) count.textContent = "More than 99";
  else count.textContent = `About ${cases}`;
  const createIcon = (_, index) => createElement("i", "", index < cases ? "case" : "");
  getElement("people").replaceChildren(...Array.from({ length: 100 }, createIcon));
  getElement("above").hidden = !flagged;
  getElement("below").hidden = flagged;
}

function renderContributions(contributions, states) {
  const indices = [...contributions.keys()]
    .filter((index) => Math.abs(contributions[index]) >= MIN_CONTRIBUTION);
  indices.sort((a, b) => Math.abs(contributions[b]) - Math.abs(contributions[a]));
  const visibleIndices = indices.slice(0, MAX_CONTRIBUTION_COUNT)
    .sort((a, b) => contributions[b] - contributions[a]);
  const magnitudes = visibleIndices.map((index) => Math.abs(contributions[index]));
  const maxMagnitude = Math.max(1, ...magnitudes);
  getElement("reasons").replaceChildren(...visibleIndices.map((index) => {
    const { title, typical } = config.fields[index];
    const input = inputs[index];
    const raises = contributions[index] > 0;
    const inputText = input.selectedOptions?.[0].text ?? input.value;
    const value = states[index] === config.state.MISSING ? "not known" : inputText;
    const oddsRatio = Math.exp(contributions[index]);
    const row = createElement("li", "", raises ? "raises" : "lowers");
    const name = createElement("span", `${title}: ${value} `);
    const bar = createElement("i", "");
    name.append(createElement("small", `Typical: ${typical}`));
    bar.style.setProperty("--size", `${(50 * Math.abs(contributions[index])) / maxMagnitude}%`);
    const factor = oddsRatio >= 10 ? oddsRatio.toFixed(0) : oddsRatio.toPrecision(2);
    row.append(name, bar, createElement("b", `${raises ? "Raises" : "Lowers"} ×${factor}`));
    return row;
  }));
  getElement("no-reasons").hidden = visibleIndices.length > 0;
}

async function estimateRisk() {
  const requestVersion = ++formVersion;
  for (const input of form.querySelectorAll("input")) {
    input.value = normalizeDecimalComma(input.value);
  }
  try {
    const values = inputs.map((input) => input.value);
    const { states, risk, flagged, contributions } = await assess(values);
    if (requestVersion !== formVersion) return;
    markFields(states);
    const hasFlags = renderFlags(states);
    if (Array.isArray(risk)) showClasses(risk, flagged);
    else if (risk !== null) showRisk(risk, flagged);
    if (contributions) renderContributions(contributions, states);
    const visibleIds = [risk === null ? "withheld" : "given"];
    if (hasFlags) visibleIds.push("flagged-inputs");
    if (contributions) visibleIds.push("why");
    showOnlyPanels(...visibleIds);
  } catch (error) {
    getElement("failure").textContent = error.message;
    showOnlyPanels("failure");
  }
  const { top } = getElement("result").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) getElement("result").scrollIntoView();
}

function clearResult() {
  formVersion++;
  markFields([]);
  showOnlyPanels("waiting");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  estimateRisk();
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.target.tagName !== "SELECT") return;
  event.preventDefault();
  form.requestSubmit();
});
form.addEventListener("input", clearResult);
form.addEventListener("reset", clearResult);
addEventListener("pagehide", () => form.reset()); // or the Back button would restore the values
