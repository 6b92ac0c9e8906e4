# gyronet train rolling --config wheeled --data DATA -o MODEL
imu: any, in any mounting
motion: any vehicle that rolls; trained on a car, a model car, a skid-steered rover and an indoor robot
data: >-
  KITTI (Geiger et al.), MoRPINet (Etzion, Klein et al.), BorealTC (LaRocque et al., IROS 2024)
  and a Fetch robot (Liu et al., RSS 2025); and for what doesn't roll, EuRoC (Burri et al., IJRR 2016),
  QDR (Hurwitz and Klein), NanoBench (Ullah and Baca), Tyrex (Michel et al.) and ADVIO (Cortés et al.)
terms: >-
  non-commercial use. KITTI: CC BY-NC-SA 3.0, as reported by others; MoRPINet: none stated; BorealTC: CC0;
  Fetch: MIT; EuRoC: non-commercial; QDR: CC BY 4.0; NanoBench: BSD-3; Tyrex: CeCILL 2.1; ADVIO: CC BY-NC 4.0
recordings:
  - kitti/2011_09_2*
  - kitti/2011_10_*
  - morpinet/[bch-r]_*
  - borealtc/asphalt*
  - borealtc/flooring*
  - fetch_robot/0[1-46-8]*
not_rolling:
  - euroc/MH_0[135]*
  - euroc/V1_02*
  - euroc/V2_0[13]*
  - qdr/horizontal*
  - nanobench/B[2-7]*rep1
  - tyrex/Guillaume_iPhone5*
  - advio/advio-0[158]
test:
  - kitti/2011_09_30*
  - rtkx/drive
  - morpinet/[d-g]_*
  - borealtc/ice*
  - borealtc/snow*
  - fetch_robot/05*
rolling:
  size_spread: 0.5
