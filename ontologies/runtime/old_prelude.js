// What the library functions that take a function do, written out so that they are analysed like the project's own.
// This is never run. `$unknown` is a value of which nothing is known, and `await` passes on what is no promise.

function map(items, f) {
  const out = [];
  for (const item of $values(items)) out.push(f(item, $unknown));
  return out;
}

function flatMap(items, f) {
  const out = [];
  for (const item of $values(items)) for (const part of f(item, $unknown)) out.push(part);
  return out;
}

function filter(items, f) {
  const out = [];
  for (const item of $values(items)) if (f(item, $unknown)) out.push(item);
  return out;
}

function mapWith(f, items) {
  return map(items, f);
}

function filterWith(f, items) {
  return filter(items, f);
}

function forEach(items, f) {
  for (const item of $values(items)) f(item, $unknown);
}

function find(items, f) {
  for (const item of $values(items)) if (f(item, $unknown)) return $chosen(item);
}

function some(items, f) {
  for (const item of $values(items)) if (f(item, $unknown)) return true;
  return false;
}

function every(items, f) {
  for (const item of $values(items)) if (!f(item, $unknown)) return false;
  return true;
}

function reduce(items, f, start) {
  let total = start;
  for (const item of $values(items)) total = $summed(f(total, item, $unknown));
  return total;
}

async function then(promise, good, bad) {
  let value;
  if (bad) {
    try {
      value = await promise;
    } catch (error) {
      return bad(error);
    }
  } else {
    value = await promise;
  }
  return good ? good(value) : value;
}

async function caught(promise, bad) {
  try {
    return await promise;
  } catch (error) {
    return bad(error);
  }
}

async function finished(promise, last) {
  try {
    return await promise;
  } finally {
    await last();
  }
}

function runWith(work, ...args) {
  return work(...args);
}

function handleAfter(middleware, handler, request, response) {
  return middleware(request, response, () => handler(request, response));
}

async function runAside(work, ...args) {
  return work(...args);
}

async function runIn(pool, work, ...args) {
  return work(...args);
}

function attempts(classes, again, work, ...args) {
  for (;;) {
    try {
      return await work(...args);
    } catch (error) {
      if ($aborts(error)) throw error;
      if (classes && !(error instanceof classes)) throw error;
      if (again && !again(error)) throw error;
      if ($unknown) throw error;
    }
  }
}

function retrying(classes, again, work) {
  return (...args) => attempts(classes, again, work, ...args);
}

function absorbing(work) {
  return (...args) => {
    try {
      return await work(...args);
    } catch (error) {}
  };
}

async function retryCall(work, options) {
  const wanted = (error) => !options?.shouldRetry || options.shouldRetry(error);
  return attempts(null, wanted, work, $unknown, $unknown);
}

async function resending(again, send) {
  return attempts(null, again, send);
}

function gotNoReply(error) {
  return !error.response;
}

async function intercepted(good, bad, send) {
  return then(send(), good, bad);
}
