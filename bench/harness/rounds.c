#include "harness/rounds.h"

#include "common/fatal.h"
#include "common/progress.h"

#include <math.h>
#include <stdlib.h>

void play_rounds(take_turn_fn *take_turn, void *context, size_t contenders, size_t rounds,
                 struct standing *standings)
{
    double *costs = must_allocate(contenders * rounds, sizeof *costs);
    for (size_t round = 0; round < rounds; round++) {
        progress_detail("round %zu of %zu", round + 1, rounds);
        for (size_t turn = 0; turn < contenders; turn++) {
            /* Every other round runs backwards, so that a steady drift favours nobody. */
            size_t contender = round % 2 ? contenders - 1 - turn : turn;
            costs[contender * rounds + round] = take_turn(context, contender, round);
        }
    }
    double *ratios = must_allocate(rounds, sizeof *ratios);
    for (size_t contender = 0; contender < contenders; contender++) {
        const double *own_costs = &costs[contender * rounds];
        for (size_t round = 0; round < rounds; round++)
            ratios[round] = own_costs[round] / costs[round];
        standings[contender] = (struct standing){.ns = spread_of(own_costs, rounds).median,
                                                 .speedup = spread_of(ratios, rounds)};
    }
    free(ratios);
    free(costs);
}

void report_standing(report_fields *row, const struct standing *library, const char *name,
                     const struct standing *peer)
{
    static const struct standing nobody = {NAN, {NAN, NAN, NAN, NAN}};
    peer = peer ? peer : &nobody;
    report_text(row, "peer", name ? name : "none");
    report_number(row, "l1_ns", library->ns);
    report_number(row, "peer_ns", peer->ns);
    report_number(row, "speedup", peer->speedup.median);
    report_number(row, "lowest", peer->speedup.lowest);
    report_number(row, "highest", peer->speedup.highest);
}
