// Scoring for the served page: the server applies the stored model.

async function assess(values) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("risk", { method: "POST", headers, body: JSON.stringify(values) })
    .catch(() => Promise.reject(new Error("The app does not answer. Start it again.")));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
