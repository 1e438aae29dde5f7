// Exchanges between the lanes of a wave.
#pragma once
#include "integers.h"

GPU(shuffles) {
  int x = in.u[0];
  out << __shfl(x, in.u[1] % 64) << __shfl_up(x, 3) << __shfl_down(x, 5, 16) << __shfl_xor(x, 33);
  out << __shfl_xor(in.d[0], 7) << __builtin_amdgcn_readlane(x, 41) << __lane_id();
  out << __builtin_amdgcn_ds_permute(4 * ((out.lane() * 5 + 1) % 64), x);
}
HOST(shuffles) {
  int l = out.lane();
  auto x = [&](int lane) { return int(out.ofLane(lane).u[0]); };
  out << x(in.u[1] % 64) << x(l < 3 ? l : l - 3) << x(l % 16 > 10 ? l : l + 5) << x(l ^ 33);
  out << out.ofLane(l ^ 7).d[0] << x(41) << l << x((l + 63) * 13 % 64);
}

GPU(ballots) {
  out << __ballot(in.f[0] > 0) << bool(__any(u8(in.u[0]) == 7)) << bool(__all(u8(in.u[0]) != 9));
  if (in.u[1] & 1) {
    u64 active = __ballot(1);
    out << active << __builtin_amdgcn_mbcnt_hi(active >> 32, __builtin_amdgcn_mbcnt_lo(active, 0));
    out << __builtin_amdgcn_readfirstlane(out.lane());
  }
}
HOST(ballots) {
  auto ballot = [&](auto holds) {
    u64 mask = 0;
    for (int l = 0; l < 64; l++) mask |= u64(holds(out.ofLane(l))) << l;
    return mask;
  };
  out << ballot([](auto &x) { return x.f[0] > 0; })
      << bool(ballot([](auto &x) { return u8(x.u[0]) == 7; }));
  out << !ballot([](auto &x) { return u8(x.u[0]) == 9; });
  u64 active = ballot([](auto &x) { return x.u[1] & 1; });
  if (in.u[1] & 1)
    out << active << __builtin_popcountll(active & ((u64(1) << out.lane()) - 1))
        << __builtin_ctzll(active);
}

#define DPP(old, x, control, rows, banks, zero) \
  u32(__builtin_amdgcn_update_dpp(old, x, control, rows, banks, zero))

// A prefix sum: within each row of 16 lanes, then across the rows.
GPU(dppScan) {
  u32 x = in.u[0], sum = x;
  sum += DPP(0, x, 0x111, 0xf, 0xf, true);
  sum += DPP(0, x, 0x112, 0xf, 0xf, true);
  sum += DPP(0, x, 0x113, 0xf, 0xf, true);
  sum += DPP(0, sum, 0x114, 0xf, 0xe, false);
  sum += DPP(0, sum, 0x118, 0xf, 0xc, false);
  sum += DPP(0, sum, 0x142, 0xa, 0xf, false);
  sum += DPP(0, sum, 0x143, 0xc, 0xf, false);
  out << sum;
}
HOST(dppScan) {
  u32 sum = 0;
  for (int l = 0; l <= out.lane(); l++) sum += out.ofLane(l).u[0];
  out << sum;
}

GPU(dppPatterns) {
  u32 x = in.u[0];
  out << DPP(7, x, 0x1b, 0xf, 0xf, false) << DPP(7, x, 0x103, 0xf, 0xf, false)
      << DPP(7, x, 0x125, 0xf, 0xf, false);
  out << DPP(7, x, 0x130, 0xf, 0xf, true) << DPP(7, x, 0x134, 0xf, 0xf, false)
      << DPP(7, x, 0x138, 0xf, 0xf, false);
  out << DPP(7, x, 0x13c, 0xf, 0xf, false) << DPP(7, x, 0x140, 0x5, 0xf, false)
      << DPP(7, x, 0x141, 0xf, 0x3, false);
  out << DPP(7, x, 0x159, 0xf, 0xf, false);
  out << in.f[1] - as<float>(DPP(0, as<u32>(in.f[0]), 0xb1, 0xf, 0xf, true));
  if (in.u[1] & 1) out << DPP(7, x, 0xb1, 0xf, 0xf, false);
}
HOST(dppPatterns) {
  int l = out.lane(), row = l / 16 * 16;
  auto x = [&](int lane) { return u32(out.ofLane(lane).u[0]); };
  out << x(l / 4 * 4 + 3 - l % 4) << (l % 16 < 13 ? x(l + 3) : 7) << x(row + (l + 11) % 16);
  out << (l < 63 ? x(l + 1) : 0) << x((l + 1) % 64) << (l > 0 ? x(l - 1) : 7);
  out << x((l + 63) % 64) << (row % 32 ? 7 : x(row + 15 - l % 16))
      << (l % 16 < 8 ? x(row + 7 - l % 16) : 7);
  out << x(row + 9) << in.f[1] - out.ofLane(l ^ 1).f[0];
  if (in.u[1] & 1) out << (out.ofLane(l ^ 1).u[1] & 1 ? x(l ^ 1) : 7);
}

GPU(swizzles) {
  int x = in.u[0];
  out << __builtin_amdgcn_ds_swizzle(x, 0x401f) << __builtin_amdgcn_ds_swizzle(x, 0x0078);
  out << __builtin_amdgcn_ds_swizzle(x, 0x8039) << __builtin_amdgcn_ds_swizzle(x, 0xc020);
}
HOST(swizzles) {
  int l = out.lane();
  for (int from : {l ^ 16, l / 8 * 8 + 3, l / 4 * 4 + (l + 1) % 4, l / 32 * 32 + (l + 1) % 32})
    out << int(out.ofLane(from).u[0]);
}

GPU(softmax) {
  float x = i8(in.u[0]) / 32.0f, top = x;
  for (int d = 32; d; d /= 2) top = fmaxf(top, __shfl_xor(top, d));
  float e = expf(x - top), sum = e;
  for (int d = 32; d; d /= 2) sum += __shfl_xor(sum, d);
  out.near(16, e / sum);
}
HOST(softmax) {
  double sum = 0;
  for (int l = 0; l < 64; l++) sum += exp(i8(out.ofLane(l).u[0]) / 32.0);
  out.near(16, float(exp(i8(in.u[0]) / 32.0) / sum));
}
