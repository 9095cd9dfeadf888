// Scoring for the offline page: an additive model, evaluated as in diabetes.inference.
// A missing value is null. The comment on each function names the Python code that it mirrors.

const expit = (x) => 1 / (1 + Math.exp(-x));
const logit = (p) => Math.log(p / (1 - p));
const findKnotIndex = (knots, x) => knots.filter((knot) => knot <= x).length - 1;

// cells.normalize_label, except that numbers are not reformatted.
function normalizeLabel(input) {
  const text = input.normalize("NFKC").replaceAll("−", "-").trim().replace(/\s+/g, " ");
  const quoted = text.match(/^'([^']*)'$|^"([^"]*)"$/);
  return (quoted ? (quoted[1] ?? quoted[2]).trim() : text).toLowerCase();
}

// cells._undo_float32_rounding
function undoFloat32Rounding(value) {
  if (!(Math.abs(value) > 1e-7 && Math.abs(value) < 1e6)) return value;
  const decimal = Number(value.toPrecision(6));
  const widened = Math.fround(decimal);
  const isArtifact = Math.abs(value - widened) <= 1e-12 * Math.abs(widened)
    || [8, 9, 10, 11, 12].some((digitCount) => value === Number(widened.toPrecision(digitCount)));
  return isArtifact ? decimal : value;
}

// Cells.from_series and input_validation.validate_inputs, for one numeric value.
function parseNumber(column, text) {
  const { cells } = config.calculator;
  const { state } = config;
  const key = normalizeLabel(text);
  const matchKey = (pattern) => key.match(new RegExp(`^(?:${pattern})$`));
  let value = matchKey(cells.number) ? undoFloat32Rounding(Number(key)) : NaN;
  if (Math.abs(Math.abs(value) - cells.sasZero) < cells.sasZero / 100) value = 0;
  const isCode = (code) => code === key || Number(code || NaN) === value;
  const isMissing = cells.missing.includes(key) || column.missing_codes.some(isCode);
  if (isMissing || (column.zero_is_missing && value === 0)) {
    return { value: null, state: state.MISSING };
  }
  if (Number.isNaN(value)) {
    const isAlias = Object.hasOwn(column.aliases, key);
    value = Number(isAlias ? column.aliases[key] : matchKey(cells.limit)?.[1]);
  }
  if (!(Math.abs(value) <= cells.maxMagnitude)) return { value: null, state: state.NOT_A_NUMBER };
  const { min, max, limits } = column;
  if (limits && (value < limits.valid_min || value > limits.valid_max)) {
    return { value, state: state.FAR };
  }
  return { value, state: limits && (value < min || value > max) ? state.OUTSIDE : state.FINE };
}

// numpy.interp
function interpolate(x, knots, values) {
  const index = findKnotIndex(knots, x);
  if (index < 0 || index === knots.length - 1) return values[Math.max(index, 0)];
  const slope = (values[index + 1] - values[index]) / (knots[index + 1] - knots[index]);
  return slope * (x - knots[index]) + values[index];
}

// NumberTerm and LabelTerm
function evaluateTerm(term, x) {
  const { knots, values, shape } = term;
  if (x === null) return term.missing;
  if (term.labels) return x < 0 ? term.other : values[x];
  if (shape === "steps") return values[Math.max(findKnotIndex(knots, x), 0)];
  if (shape === "curve") return interpolate(x, knots, values);
  return values[0] + ((x - knots[0]) * (values[1] - values[0])) / (knots[1] - knots[0]);
}

// Calibrator
function calibrateScore(raw) {
  const { method, knots, risks, slope, intercept, epsilon } = config.calculator.calibrator;
  if (method === "none") return raw;
  const risk = method === "isotonic"
    ? interpolate(raw, knots, risks)
    : epsilon + (1 - 2 * epsilon) * raw;
  return slope === 1 && intercept === 0 ? risk : expit(slope * logit(risk) + intercept);
}

// risk_page.assess_patient
function assess(texts) {
  const { columns, predictor, threshold, explained } = config.calculator;
  const parsedCells = columns.map((column, index) =>
    column.type === "number"
      ? parseNumber(column, texts[index])
      : column.choices.find((choice) => choice.text === texts[index]));
  const states = parsedCells.map((cell) => cell.state);
  if (hasTooManyMissing(states) || states.some(isInvalid)) return { states, risk: null };
  const evaluateTerms = (terms) =>
    terms.map((term, index) => evaluateTerm(term, parsedCells[index].value));
  const termSum = evaluateTerms(predictor.terms).reduce((a, b) => a + b, 0);
  const raw = expit(predictor.intercept + termSum);
  const risk = calibrateScore(raw);
  const contributions = evaluateTerms(explained.terms)
    .map((value, index) => value - explained.typical[index]);
  const flagged = (threshold.type === "risk" ? risk : raw) >= threshold.value;
  return { states, risk, flagged, contributions };
}
