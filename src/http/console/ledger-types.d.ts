// What the console reads of keys, calls and spend. For the type checker only; not served.

interface Budget {
  usd: number;
  period: string;
}

interface Limits {
  name: string;
  budget: Budget | null;
  rpm: number | null;
  combos: string[] | null;
  conductor: boolean;
  expires_at: string | null;
}

interface Key extends Limits {
  id: string;
  status: "active" | "expired" | "revoked";
  spent_usd: number;
  held_usd: number;
  left_usd: number | null;
  old_secrets_until: string[];
  last_refusal: { at: string; cause: string; message: string } | null;
}

interface Billed {
  prompt_tokens: number;
  completion_tokens: number;
  cost_usd: number;
}

interface Ended extends Billed {
  at: string;
  duration_ms: number;
  outcome: string;
  cause: string | null;
  blame: string | null;
}

interface Attempt extends Ended {
  step: number;
  target: string;
  status: number | null;
  first_output_ms: number | null;
}

interface Owned {
  key: string;
  key_name: string | null;
  key_revoked: boolean;
}

interface Call extends Ended, Owned {
  id: string;
  door: string;
  asked: string;
  message: string | null;
  target: string | null;
  finish_reason: string | null;
  cost_basis: string;
  adjustments: string[];
  tags: string[];
  trace_id: string | null;
  steps: number;
  refusals_left_out: number;
  attempts_left_out: number;
  attempts: Attempt[];
  skipped_left_out: number;
  skipped: { step: number; target: string; cause: string }[];
}

interface CallPage {
  calls: Call[];
  next: string | null;
  history_days: number;
}

interface Sums extends Billed {
  attempts: number;
  answered: number;
  failed: number;
  unpriced: number;
  estimated_strongest_usd: number;
}

/** Has only the fields that it is grouped by. */
interface SpendRow extends Sums, Owned {
  day: string;
  provider: string;
  model: string;
  tag: string | null;
}

interface Spend {
  from: string;
  to: string;
  total: Sums;
  rows: SpendRow[];
}
