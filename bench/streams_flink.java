// Flink's session windows over a file of events: key, milliseconds and amount, in time order.
// Prints the milliseconds of the best of two runs, and the number of sessions.
//
// The events are in memory before the clock starts at the first of them. State is on the
// heap, there are no checkpoints, and results are only counted.

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;

class StreamsFlink {
    static long[] fields;
    static volatile long began;
    static final LongAdder sessions = new LongAdder();

    public static void main(String[] arguments) throws Exception {
        try (var lines = Files.lines(Path.of(arguments[0]))) {
            fields = lines.flatMap(line -> Arrays.stream(line.split("\t")))
                          .mapToLong(Long::parseLong).toArray();
        }
        int parallelism = Integer.parseInt(arguments[1]);
        System.out.println(Math.min(run(parallelism), run(parallelism)) + " " + sessions.sum());
    }

    // Key, time, count and sum.
    static Tuple4<Long, Long, Long, Long> event(long number) {
        int at = 3 * (int) number;
        if (number == 0)
            began = System.nanoTime();
        return Tuple4.of(fields[at], fields[at + 1], 1L, fields[at + 2]);
    }

    static long run(int parallelism) throws Exception {
        var settings = new Configuration();
        for (String name : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host",
                                         "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host"})
            settings.setString(name, "127.0.0.1");
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("pipeline.auto-watermark-interval", "20 ms");

        var flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        sessions.reset();
        flink.fromSequence(0, fields.length / 3 - 1)
            .map(StreamsFlink::event, Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG))
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<Tuple4<Long, Long, Long, Long>>forMonotonousTimestamps()
                    .withTimestampAssigner((event, previous) -> event.f1))
            .keyBy(event -> event.f0, Types.LONG)
            .window(EventTimeSessionWindows.withGap(Duration.ofMinutes(30)))
            .reduce((a, b) -> Tuple4.of(a.f0, a.f1, a.f2 + b.f2, a.f3 + b.f3))
            .setParallelism(parallelism)
            .filter(session -> { sessions.increment(); return false; })
            .setParallelism(parallelism)
            .sinkTo(new DiscardingSink<>())
            .setParallelism(parallelism);
        flink.execute();
        return (System.nanoTime() - began) / 1_000_000;
    }
}
