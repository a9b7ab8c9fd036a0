"""Libraries that send an order again, or run the function that sends it again. Each case has a harmless twin."""

import pytest

AXIOS = """
import axios from "axios";
import axiosRetry from "axios-retry";
const api = axios.create({ baseURL: "https://venue.example" });
%s;
export const buy = (qty: number) => api.post("/v1/orders", { qty, side: "buy" });
"""
PYTHON = """
import ccxt, redo, tenacity
from celery import shared_task
venue = ccxt.kraken()
%s
"""
ORDER = "venue.create_order('X', 'market', 'buy', qty)"
QUEUE = """
import ccxt from "ccxt";
import { Queue, Worker } from "bullmq";
const venue = new ccxt.kraken();
new Queue("orders", { defaultJobOptions: { attempts: %s } });
new Worker("orders", async (job) => { await venue.createOrder("X", "market", "buy", job.data.qty); });
"""
INTERCEPTOR = """api.interceptors.response.use((reply) => reply, (error) => {
  if (%s) return api.request(error.config);
  throw error;
})"""
CASES = {
    "a plugin": ("a.ts", AXIOS % "axiosRetry(api, { retries: %s })", "3", "0"),
    "a plugin's test": (
        "a.ts",
        AXIOS % "axiosRetry(api, { retryCondition: (error) => %s })",
        "!error.response",
        "error.response?.status === 429",
    ),
    "an interceptor": ("a.ts", AXIOS % INTERCEPTOR, "error.response?.status >= 500", "error.response?.status === 401"),
    "a queue": ("a.ts", QUEUE, "3", "1"),
    "a helper": (
        "a.py",
        PYTHON % f"def buy(qty):\n    return redo.retry(lambda: {ORDER}, retry_exceptions=(ccxt.%s,))",
        "NetworkError",
        "RateLimitExceeded",
    ),
    "a loop of attempts": (
        "a.py",
        PYTHON
        % (
            "def buy(qty):\n    for attempt in tenacity.Retrying(retry=tenacity.retry_if_exception_type(ccxt.%s)):\n"
            f"        with attempt:\n            {ORDER}"
        ),
        "NetworkError",
        "RateLimitExceeded",
    ),
    "a task's option": (
        "a.py",
        PYTHON % f"@shared_task(autoretry_for=(ccxt.%s,))\ndef buy(qty):\n    {ORDER}",
        "NetworkError",
        "RateLimitExceeded",
    ),
    "a task that retries itself": (
        "a.py",
        PYTHON
        % (
            f"@shared_task(bind=True)\ndef buy(self, qty):\n    try:\n        {ORDER}\n"
            "    except ccxt.%s as error:\n        raise self.retry(exc=error)"
        ),
        "NetworkError",
        "RateLimitExceeded",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_only_a_resend_after_an_ambiguous_failure_is_unsafe(analyze, case):
    name, text, unsafe, safe = CASES[case]

    def is_reported(choice):
        return "unsafe-retry" in {finding.rule for finding in analyze({name: text % choice}).findings}

    assert (is_reported(unsafe), is_reported(safe)) == (True, False)
