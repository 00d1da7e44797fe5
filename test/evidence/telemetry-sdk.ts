import { afterEach } from '@jest/globals';
import { context, metrics, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

afterEach(() => [trace, metrics, context].forEach((api) => api.disable()));

/** Registers the real SDK until the end of the test. */
export function startTelemetry(tracerOptions = {}) {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader();
  const spanProcessors = [new SimpleSpanProcessor(exporter)];
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors, ...tracerOptions }));
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  return {
    spans: () => exporter.getFinishedSpans(),
    /** Data points by metric name. */
    async metrics() {
      const { scopeMetrics } = (await reader.collect()).resourceMetrics;
      const all = scopeMetrics.flatMap((scope) => scope.metrics);
      return Object.fromEntries(all.map((each) => [each.descriptor.name, each.dataPoints]));
    },
  };
}
