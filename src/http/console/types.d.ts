// The parts of the API's answers that the console reads. For the type checker only; not served.

type Child = Node | string | false | null | undefined;

/** What a view is given. `signal` aborts when it is left or drawn again. */
interface Visit {
  query: URLSearchParams;
  signal: AbortSignal;
  redraw(): Promise<void>;
}

interface Settings {
  a2aEnabled: boolean;
  configFault: string | null;
  combos: string[];
  dailyBudgetUsd: number | null;
}

interface Skill {
  id: string;
  name: string;
  description: string;
}

interface Step {
  event: string;
  provider: string;
  model: string;
  timestamp: string;
  reason?: string;
}

/** A task's metadata. It includes the caller's own, so any field may hold anything. */
interface Routing {
  routing_explanation?: string;
  provider?: string;
  model?: string;
  cost_envelope?: { actual: number; basis: string };
  usage?: { prompt_tokens: number; completion_tokens: number };
  resilience_trace?: Step[];
  error?: string;
  question?: string;
}

interface Frame {
  task: { id: string; state: string };
  chunk?: { type: string; content: string };
  metadata?: Routing;
}

interface Task {
  id: string;
  skill: string;
  state: string;
  owner: string;
  input: { messages: { role: string; content: string | { type: string; text?: string }[] }[] };
  artifacts: { type: string; content: string }[];
  events: { timestamp: string; state: string; message?: string }[];
  metadata: Routing;
  createdAt: string;
  expiresAt: string;
}

interface Provider {
  provider: string;
  name: string;
  state: string | null;
  missing: string | null;
  retryAfterMs: number;
  lastFailure: string | null;
  targets: string[];
  blockedModels: { model: string; state: string; retryAfterMs: number }[];
  quota: { limit: number | null; remaining: number | null; observedAt: string | null; percentLeft: number | null };
}

interface Key {
  id: string;
  name: string;
  budget: { usd: number; period: string } | null;
  rpm: number | null;
  combos: string[] | null;
  spent_usd: number;
}

interface UsageRow {
  day: string;
  key: string;
  target: string;
  requests: number;
  errors: number;
  unpriced: number;
  tokens: number;
  cost_usd: number;
}
